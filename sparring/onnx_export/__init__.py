"""An agent's net as one ONNX graph, which needs neither Python nor Sparring."""
