"""The trained network: its inputs, its weights and the agent that plays them."""
