# Values for the gateway chart.
service:
  # Otherwise a node's address replaces the client's, and all users share a few address budgets.
  externalTrafficPolicy: Local
