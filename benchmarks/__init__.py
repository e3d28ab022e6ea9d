"""Each job beside its peer, in one run: `make bench`."""
