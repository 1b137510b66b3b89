sources += files('classifier.c', 'joint_waits.c', 'kinds.c', 'releases.c', 'unseen_moves.c')
