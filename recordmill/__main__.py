from recordmill._cli.main import main

main()
