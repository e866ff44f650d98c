"""How fit some readings are as a history, and the settings that suit them."""
