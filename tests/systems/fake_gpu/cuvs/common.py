class Resources:
    def sync(self):
        pass
