"""YOLOv4 and Faster R-CNN behind one protocol."""
