# CamVid, 11 classes at 480x360. Fetch it with `pffnet download camvid`.
task: segmentation

data:
  root: ../data/camvid
  classes:  # in index order
    - {name: Sky, color: "#6FB7E9"}
    - {name: Building, color: "#B5651D"}
    - {name: Pole, color: "#F2F2F2"}
    - {name: Road, color: "#804080"}
    - {name: Pavement, color: "#F423E8"}
    - {name: Tree, color: "#3FA535"}
    - {name: SignSymbol, color: "#FFDC00"}
    - {name: Fence, color: "#BE9999"}
    - {name: Car, color: "#1F3BD9"}
    - {name: Pedestrian, color: "#DC143C"}
    - {name: Bicyclist, color: "#FF8C00"}
  ignore: [11]

model:
  backbone: resnet50
  edges: gat

train:
  steps: 3000
  batch_size: 4
  crop: 320
