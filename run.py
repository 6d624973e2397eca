"""`python run.py …` is the same as `tocsin …`."""

from commands.cli import main

if __name__ == "__main__":
    main()
