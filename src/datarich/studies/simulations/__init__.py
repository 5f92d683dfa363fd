"""One module a simulation. `engine.protocol` says what such a module defines."""
