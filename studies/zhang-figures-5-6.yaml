# Zhang et al. 2012, figure 5: words alone against half words and half pouches.
# Figure 6 is the same runs, class by class.
images: caltech101
classes: [airplanes, Motorbikes, Faces, Faces_easy, watch, Leopards, bonsai, car_side, ketch, chandelier]
out: results/zhang-figures-5-6
split: {train: 30, repeats: 10}
methods:
  bow:
    classifier: {C: 1}
    sweep:
      vocabulary.size: [200, 400, 600, 800, 1000]
  pouches:
    classifier: {C: 1}
    sweep:
      - {vocabulary.size: 100, pouches.size: 100}
      - {vocabulary.size: 200, pouches.size: 200}
      - {vocabulary.size: 300, pouches.size: 300}
      - {vocabulary.size: 400, pouches.size: 400}
      - {vocabulary.size: 500, pouches.size: 500}
