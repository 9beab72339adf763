-- What Redis gives a script. `require` is resolved before the script is sent.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "require" }
