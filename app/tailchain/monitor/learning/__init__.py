"""What is learnt: the window, which rows are eligible, the fit and its schedule, drift, modes."""
