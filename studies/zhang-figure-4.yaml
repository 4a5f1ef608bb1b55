# Zhang et al. 2012, figure 4: 800 dimensions, shared between words and pouches.
images: caltech101
classes: [airplanes, Motorbikes, Faces, Faces_easy, watch, Leopards, bonsai, car_side, ketch, chandelier]
out: results/zhang-figure-4
split: {train: 30, repeats: 10}
methods:
  pouches:
    classifier: {C: 1}
    sweep:
      - {vocabulary.size: 800, pouches.size: 0}
      - {vocabulary.size: 700, pouches.size: 100}
      - {vocabulary.size: 600, pouches.size: 200}
      - {vocabulary.size: 500, pouches.size: 300}
      - {vocabulary.size: 400, pouches.size: 400}
      - {vocabulary.size: 300, pouches.size: 500}
      - {vocabulary.size: 200, pouches.size: 600}
