# Values for the istiod chart. For istioctl, put meshConfig under an IstioOperator's spec.
# A list replaces the one already set, so add your other extension providers here.
meshConfig:
  # The policy's paths are compared after this, so //login cannot slip past. It is mesh-wide.
  pathNormalization:
    normalization: MERGE_SLASHES
  extensionProviders:
    - name: portcullis
      envoyExtAuthzGrpc:
        service: portcullis.portcullis.svc.cluster.local
        port: 9001
        # A Check can wait 2 s for a slot, and a denial can be held for 5 s.
        timeout: 6s
        failOpen: false
        statusOnError: "503"
        # Whole bodies only. A larger one gets 413.
        includeRequestBodyInCheck:
          maxRequestBytes: 65536
          allowPartialMessage: false
          packAsBytes: true
    - name: portcullis-log
      envoyHttpAls:
        service: portcullis.portcullis.svc.cluster.local
        port: 9001
        logName: portcullis
        additionalResponseHeadersToLog: [location, x-consumer-id]
