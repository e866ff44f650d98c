"""Background processes: the refit worker and the MQTT subscriber."""
