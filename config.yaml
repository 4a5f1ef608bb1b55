# The demo study, which runs when no other is given. Copy it to start your own.

# A folder of class folders, a folder with train/ and test/, a table, or a named set.
# The demo's classes have the same discs, squares and triangles, and differ only in which lie together.
images: demo
out: results

split:
  train: 0.7 # a share of each class, or a count such as 30
  repeats: 3

# A list of presets, such as [bow, pouches], or named methods that change a preset.
methods:
  bow: # words alone, which cannot see arrangement
    features: {min_contrast: 8} # the noisy background counts as blank
    vocabulary: {size: 200}
  pouches: # words, and which words are neighbours
    features: {min_contrast: 8}
    vocabulary: {size: 100}
    pouches: {size: 100, window: 64} # wide enough for one cluster of parts
