import sys

from benchmarks.papers import main

main(sys.argv[1:])
