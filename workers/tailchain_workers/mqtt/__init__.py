"""The MQTT subscriber."""
