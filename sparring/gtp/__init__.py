"""The Go Text Protocol, version 2: outside engines as opponents, and our agents as engines."""
