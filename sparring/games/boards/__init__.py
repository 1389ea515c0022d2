"""Games of k in a row: tic-tac-toe, Connect Four and Gomoku."""
