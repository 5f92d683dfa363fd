"""How often the default is right: on ordinary designs drawn at random, and on real studies."""
