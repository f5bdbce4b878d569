"""Easy, Medium, Hard and the other agents that follow fixed rules."""
