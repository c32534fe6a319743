"""Ways to draw up a shortlist: a scan or an index on the CPU, or a scan on a GPU."""
