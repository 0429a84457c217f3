"""The live agent's record of each incident: keeping it, recovering it, and handing it out."""
