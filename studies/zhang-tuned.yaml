# Zhang et al. 2012 fix C at 1. Do pouches still win when both methods choose C by cross-validation?
images: caltech101
classes: [airplanes, Motorbikes, Faces, Faces_easy, watch, Leopards, bonsai, car_side, ketch, chandelier]
out: results/zhang-tuned
split: {train: 30, repeats: 10}
methods:
  bow:
    sweep:
      classifier.C: [1, auto]
  pouches:
    sweep:
      classifier.C: [1, auto]
