# train/ and test/ beside train_labels.txt and test_labels.txt, whose lines are "filename label".
source:
  format: images
  paths: [data]
