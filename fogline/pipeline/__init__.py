"""Settings, profiles and the stage graph: what the components and the flows both need to know."""
