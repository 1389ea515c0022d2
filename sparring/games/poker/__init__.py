"""Heads-up poker: one engine for Kuhn, Leduc and no-limit hold'em."""
