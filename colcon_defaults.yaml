build:
  base-paths: [src]
test:
  base-paths: [src]
list:
  base-paths: [src]
