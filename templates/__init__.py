"""Templates and numerical routines from which modules are assembled."""
