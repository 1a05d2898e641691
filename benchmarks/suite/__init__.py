"""The suite of 20 tables under the outside judge, beside the peers."""
