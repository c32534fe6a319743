"""The global hypergraph, the network and its training."""
