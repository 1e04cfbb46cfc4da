"""What clients and a host say to each other, the same over every transport."""
