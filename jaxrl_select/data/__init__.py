"""Reading and writing records, shards and manifests."""
