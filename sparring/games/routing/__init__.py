"""Min-max multi-agent TSP: agents leave one depot, and the longest tour is the cost."""
