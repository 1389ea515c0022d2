"""DAN (Cao, Sun and Sartoretti, 2021): each decision encodes all as its agent sees it."""
