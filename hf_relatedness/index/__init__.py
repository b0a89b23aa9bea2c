"""Given these utterances, which words, how strongly? And which tokens spell them?"""
