"""From conditional moments to the class, the subspaces and alpha_c, with earned digits."""
