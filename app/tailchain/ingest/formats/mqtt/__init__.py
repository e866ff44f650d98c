"""What comes by MQTT: topics, plain payloads and Sparkplug B."""
