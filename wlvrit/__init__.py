"""WLV-RIT at HASOC-Dravidian 2020: offensive Malayalam comments."""
