"""How much the weather hinders the sensors."""
