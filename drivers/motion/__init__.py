"""Focus drives and stages. Each driver is one axis, and the axes of a controller share its port."""
