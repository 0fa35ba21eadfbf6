"""Records a model as a graph to be read rather than run: its sizes may be symbolic, and the model is left as it was."""
