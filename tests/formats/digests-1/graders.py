Answer = int


def grade(answer):
    return 1
