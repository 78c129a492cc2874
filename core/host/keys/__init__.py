"""An outside agent's keys stay outside its sandbox. It gets stand-ins, which its proxy swaps on the way."""
