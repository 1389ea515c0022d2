"""Discounted CFR (Brown and Sandholm, 2019) on the public tree, for all holdings at once."""
