"""The controller as an ONNX file, and the check of that file before it meets a robot."""
