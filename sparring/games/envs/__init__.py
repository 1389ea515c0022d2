"""Games that are played by stepping many copies, and seen only through observations."""
