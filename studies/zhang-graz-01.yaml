# Zhang et al. 2012, figures 4 and 5 on Graz-01. NOT RUN: we could not get the images.
# The paper gives no split, so 100 training images a class is our choice.
images: data/graz-01 # one folder each for bikes, persons and background
out: results/zhang-graz-01
split: {train: 100, repeats: 10}
methods:
  share:
    preset: pouches
    classifier: {C: 1}
    sweep:
      - {vocabulary.size: 800, pouches.size: 0}
      - {vocabulary.size: 700, pouches.size: 100}
      - {vocabulary.size: 600, pouches.size: 200}
      - {vocabulary.size: 500, pouches.size: 300}
      - {vocabulary.size: 400, pouches.size: 400}
      - {vocabulary.size: 300, pouches.size: 500}
      - {vocabulary.size: 200, pouches.size: 600}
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
