from pccsim.cli import main

main()
