CELL_PX = 8
KINDS = ("confocal", "split", "fundus")
