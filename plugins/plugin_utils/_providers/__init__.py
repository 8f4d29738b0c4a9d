"""One package per provider, each exporting its class as PROVIDER."""
