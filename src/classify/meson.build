sources += files('causes.c', 'classifier.c', 'joint_waits.c', 'kinds.c', 'old_pages.c', 'releases.c', 'unseen_moves.c')
