"""The formats that leave the machine, as protocol/README.md specifies them."""
