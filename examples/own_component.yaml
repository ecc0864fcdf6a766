extends: paper
components:
  L:
    title: reply language
    L0: {title: not stated}
    L1: {prompt: {sections: {language: Write your messages in French.}}}
    L2: {prompt: {sections: {language: Write your messages in German.}}}
