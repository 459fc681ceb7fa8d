"""The webcam tracker. It runs in a process of its own: only that imports MediaPipe and OpenCV."""
